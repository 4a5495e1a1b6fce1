<!-- A six-axis desk arm with a parallel gripper that opens to 7 cm. At the zero pose it points straight up. -->
<mujoco model="demo_arm">
  <compiler angle="radian"/>
  <option integrator="implicitfast" cone="elliptic" impratio="10"/>

  <default>
    <joint axis="0 1 0" armature="0.02" damping="0.2"/>
    <geom type="capsule" rgba="0.92 0.92 0.94 1" density="400"/>
    <position kp="300" dampratio="1" inheritrange="1" forcerange="-15 15"/>
    <default class="hub">
      <geom type="cylinder" zaxis="0 1 0" rgba="0.95 0.5 0.12 1"/>
    </default>
    <default class="finger">
      <joint type="slide" range="0 0.035" armature="0.1" damping="2"/>
      <geom type="box" size="0.004 0.01 0.026" rgba="0.18 0.2 0.24 1" solref="0.01 1" condim="4" friction="1 0.01"/>
    </default>
  </default>

  <worldbody>
    <body name="base">
      <geom name="foot" type="cylinder" size="0.06 0.015" pos="0 0 0.015" rgba="0.18 0.2 0.24 1"/>
      <body name="turret" pos="0 0 0.035">
        <joint name="base_yaw" axis="0 0 1" range="-2.8 2.8"/>
        <geom name="turret" type="cylinder" size="0.04 0.035" pos="0 0 0.035"/>
        <body name="upper_arm" pos="0 0 0.09">
          <joint name="shoulder" range="-1.7 1.7"/>
          <geom name="shoulder" class="hub" size="0.034 0.036"/>
          <geom name="upper_arm" size="0.023" fromto="0 0 0 0 0 0.24"/>
          <body name="forearm" pos="0 0 0.24">
            <joint name="elbow" range="-0.1 2.6"/>
            <geom name="elbow" class="hub" size="0.029 0.031"/>
            <geom name="forearm" size="0.019" fromto="0 0 0 0 0 0.22"/>
            <body name="wrist" pos="0 0 0.22">
              <joint name="wrist_pitch" range="-2 2"/>
              <geom name="wrist" class="hub" size="0.023 0.025"/>
              <body name="knuckle" pos="0 0 0.045">
                <joint name="wrist_yaw" axis="1 0 0" range="-1.2 1.2"/>
                <geom name="knuckle" size="0.017" fromto="0 0 -0.01 0 0 0.015"/>
                <body name="palm" pos="0 0 0.025">
                  <joint name="wrist_roll" axis="0 0 1" range="-3 3"/>
                  <geom name="palm" type="box" size="0.046 0.016 0.013" pos="0 0 0.013" rgba="0.95 0.5 0.12 1"/>
                  <body name="left_finger" pos="0.004 0 0.053" childclass="finger">
                    <joint name="gripper" axis="1 0 0"/>
                    <geom name="left_finger"/>
                  </body>
                  <body name="right_finger" pos="-0.004 0 0.053" childclass="finger">
                    <joint name="gripper_follower" axis="-1 0 0"/>
                    <geom name="right_finger"/>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="base" body2="turret"/>
    <exclude body1="forearm" body2="knuckle"/>
    <exclude body1="left_finger" body2="right_finger"/>
  </contact>

  <equality>
    <joint joint1="gripper_follower" joint2="gripper" solref="0.005 1" solimp="0.95 0.99 0.001"/>
  </equality>

  <actuator>
    <position name="base_yaw" joint="base_yaw"/>
    <position name="shoulder" joint="shoulder"/>
    <position name="elbow" joint="elbow"/>
    <position name="wrist_pitch" joint="wrist_pitch" kp="60" forcerange="-5 5"/>
    <position name="wrist_yaw" joint="wrist_yaw" kp="60" forcerange="-5 5"/>
    <position name="wrist_roll" joint="wrist_roll" kp="60" forcerange="-5 5"/>
    <position name="gripper" joint="gripper" kp="600" forcerange="-30 30"/>
  </actuator>

  <keyframe>
    <key name="home" qpos="0 0.15 1.55 1.44 0 0 0.035 0.035"/>
  </keyframe>
</mujoco>
