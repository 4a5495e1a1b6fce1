<!-- Four separate mechanisms, each with a closed-form motion. -->
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.001"/>
  <default>
    <geom size="0.02" contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <body name="pendulum" pos="0 0 1">
      <joint name="swing" axis="0 1 0"/>
      <geom pos="0 0 -0.5" mass="1"/>
    </body>
    <body name="rotor" pos="0 1 1">
      <joint name="servo" axis="0 0 1" armature="0.03" damping="0.1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="0.02 0.02 0.02"/>
    </body>
    <body name="cart" pos="0 2 1">
      <joint name="motor" type="slide" axis="1 0 0" range="-0.5 2"/>
      <geom mass="2"/>
    </body>
    <body name="speck" pos="0 3 1">
      <joint name="wild" type="slide" axis="1 0 0"/>
      <geom mass="0.001"/>
    </body>
  </worldbody>
  <actuator>
    <position name="servo" joint="servo" kp="5" kv="0.2" forcerange="-4 4"/>
    <motor name="motor" joint="motor" gear="2" ctrlrange="-5 5"/>
    <motor name="wild" joint="wild"/>
  </actuator>
  <keyframe>
    <key name="raised" qpos="0.1 0 0 0"/>
  </keyframe>
</mujoco>
