<!-- The flyer with no motor, for a backend that has no thrusters. -->
<mujoco>
  <worldbody>
    <body name="hull">
      <freejoint name="root"/>
      <inertial pos="0 0 0.1" mass="2" diaginertia="0.05 0.08 0.1"/>
      <body name="nose" pos="0.3 0 0"/>
    </body>
  </worldbody>
</mujoco>
