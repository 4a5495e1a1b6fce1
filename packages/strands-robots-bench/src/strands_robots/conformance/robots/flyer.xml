<!-- A free body whose centre of mass is 0.1 m above its origin, with a marker ahead and a torque about its own x. -->
<mujoco>
  <worldbody>
    <body name="hull">
      <freejoint name="root"/>
      <inertial pos="0 0 0.1" mass="2" diaginertia="0.05 0.08 0.1"/>
      <site name="centre" pos="0 0 0.1"/>
      <body name="nose" pos="0.3 0 0"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="roll" site="centre" gear="0 0 0 1 0 0" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
