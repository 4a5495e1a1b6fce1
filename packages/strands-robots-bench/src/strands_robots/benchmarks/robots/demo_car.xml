<!-- A 2 kg differential drive on two skids. Its controls are the wheels' speeds in rad/s; 20 is 1 m/s. -->
<mujoco model="demo_car">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast"/>

  <default>
    <geom contype="1" conaffinity="0" rgba="0.18 0.2 0.24 1"/>
    <joint axis="0 1 0" armature="0.001"/>
    <velocity kv="0.08" ctrlrange="-20 20" forcerange="-0.25 0.25"/>
    <default class="wheel">
      <geom type="sphere" size="0.05" mass="0.15"/>
    </default>
    <default class="skid">
      <geom type="sphere" size="0.015" mass="0.01" friction="0.02" priority="1"/>
    </default>
  </default>

  <worldbody>
    <body name="chassis" pos="0 0 0.05">
      <freejoint name="floating_base_joint"/>
      <geom name="shell" type="box" size="0.11 0.08 0.02" mass="1.7" contype="0" rgba="0.95 0.5 0.12 1"/>
      <geom name="front_skid" class="skid" pos="0.1 0 -0.034"/>
      <geom name="rear_skid" class="skid" pos="-0.1 0 -0.034"/>
      <body name="left_wheel" pos="0 0.13 0">
        <joint name="left_wheel"/>
        <geom name="left_wheel" class="wheel"/>
      </body>
      <body name="right_wheel" pos="0 -0.13 0">
        <joint name="right_wheel"/>
        <geom name="right_wheel" class="wheel"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <velocity name="left_wheel" joint="left_wheel"/>
    <velocity name="right_wheel" joint="right_wheel"/>
  </actuator>
</mujoco>
