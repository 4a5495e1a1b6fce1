<!-- A 14 kg quadruped with twelve torque motors. Its joints are named as on Unitree's quadrupeds. -->
<mujoco model="demo_quadruped">
  <compiler angle="radian"/>
  <option cone="elliptic" impratio="10"/>

  <default>
    <joint axis="0 1 0" armature="0.01" damping="1.5" frictionloss="0.1"/>
    <geom type="capsule" rgba="0.92 0.92 0.94 1" contype="1" conaffinity="0"/>
    <motor ctrlrange="-25 25"/>
    <default class="hip">
      <joint axis="1 0 0" range="-0.9 0.9"/>
      <geom type="cylinder" size="0.042 0.028" zaxis="0 1 0" mass="0.7" rgba="0.95 0.5 0.12 1"/>
    </default>
    <default class="thigh">
      <joint range="-1.2 3"/>
      <geom size="0.022" fromto="0 0 0 0 0 -0.21" mass="0.9"/>
    </default>
    <default class="calf">
      <joint range="-2.7 0"/>
      <geom size="0.012" fromto="0 0 0 0 0 -0.19" mass="0.16" rgba="0.18 0.2 0.24 1"/>
      <motor ctrlrange="-40 40"/>
    </default>
    <default class="foot">
      <geom type="sphere" size="0.022" pos="0 0 -0.21" mass="0.04" rgba="0.95 0.5 0.12 1"/>
    </default>
  </default>

  <worldbody>
    <body name="base" pos="0 0 0.445">
      <freejoint name="floating_base_joint"/>
      <geom name="trunk" type="box" size="0.22 0.065 0.05" mass="6.5"/>
      <geom name="head" type="box" size="0.03 0.045 0.03" pos="0.25 0 0.015" mass="0.3" rgba="0.18 0.2 0.24 1"/>
      <body name="FL_hip" pos="0.19 0.06 0">
        <joint name="FL_hip_joint" class="hip"/>
        <geom name="FL_hip" class="hip" pos="0 0.04 0"/>
        <body name="FL_thigh" pos="0 0.085 0">
          <joint name="FL_thigh_joint" class="thigh"/>
          <geom name="FL_thigh" class="thigh"/>
          <body name="FL_calf" pos="0 0 -0.21">
            <joint name="FL_calf_joint" class="calf"/>
            <geom name="FL_calf" class="calf"/>
            <geom name="FL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="FR_hip" pos="0.19 -0.06 0">
        <joint name="FR_hip_joint" class="hip"/>
        <geom name="FR_hip" class="hip" pos="0 -0.04 0"/>
        <body name="FR_thigh" pos="0 -0.085 0">
          <joint name="FR_thigh_joint" class="thigh"/>
          <geom name="FR_thigh" class="thigh"/>
          <body name="FR_calf" pos="0 0 -0.21">
            <joint name="FR_calf_joint" class="calf"/>
            <geom name="FR_calf" class="calf"/>
            <geom name="FR_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RL_hip" pos="-0.19 0.06 0">
        <joint name="RL_hip_joint" class="hip"/>
        <geom name="RL_hip" class="hip" pos="0 0.04 0"/>
        <body name="RL_thigh" pos="0 0.085 0">
          <joint name="RL_thigh_joint" class="thigh"/>
          <geom name="RL_thigh" class="thigh"/>
          <body name="RL_calf" pos="0 0 -0.21">
            <joint name="RL_calf_joint" class="calf"/>
            <geom name="RL_calf" class="calf"/>
            <geom name="RL_foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="RR_hip" pos="-0.19 -0.06 0">
        <joint name="RR_hip_joint" class="hip"/>
        <geom name="RR_hip" class="hip" pos="0 -0.04 0"/>
        <body name="RR_thigh" pos="0 -0.085 0">
          <joint name="RR_thigh_joint" class="thigh"/>
          <geom name="RR_thigh" class="thigh"/>
          <body name="RR_calf" pos="0 0 -0.21">
            <joint name="RR_calf_joint" class="calf"/>
            <geom name="RR_calf" class="calf"/>
            <geom name="RR_foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="FL_hip" joint="FL_hip_joint" class="hip"/>
    <motor name="FL_thigh" joint="FL_thigh_joint" class="thigh"/>
    <motor name="FL_calf" joint="FL_calf_joint" class="calf"/>
    <motor name="FR_hip" joint="FR_hip_joint" class="hip"/>
    <motor name="FR_thigh" joint="FR_thigh_joint" class="thigh"/>
    <motor name="FR_calf" joint="FR_calf_joint" class="calf"/>
    <motor name="RL_hip" joint="RL_hip_joint" class="hip"/>
    <motor name="RL_thigh" joint="RL_thigh_joint" class="thigh"/>
    <motor name="RL_calf" joint="RL_calf_joint" class="calf"/>
    <motor name="RR_hip" joint="RR_hip_joint" class="hip"/>
    <motor name="RR_thigh" joint="RR_thigh_joint" class="thigh"/>
    <motor name="RR_calf" joint="RR_calf_joint" class="calf"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0 0.3 1 0 0 0 0 0.85 -1.7 0 0.85 -1.7 0 0.85 -1.7 0 0.85 -1.7"/>
  </keyframe>
</mujoco>
