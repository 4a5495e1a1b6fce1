<!-- A branched arm that touches nothing. Depth-first, breadth-first, alphabetical and actuator order all differ. -->
<mujoco>
  <compiler angle="radian"/>
  <default>
    <joint range="-1.5 1.5" damping="0.5" armature="0.02"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0.2 0 0" mass="0.2" contype="0" conaffinity="0"/>
    <position kp="20" ctrlrange="-1 1"/>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.5">
      <joint name="waist"/>
      <geom/>
      <body name="upper" pos="0.2 0.1 0">
        <joint name="shoulder"/>
        <geom/>
        <body name="lower" pos="0.2 0 0">
          <joint name="elbow"/>
          <geom/>
        </body>
      </body>
      <body name="head" pos="0.2 -0.1 0">
        <joint name="neck"/>
        <geom/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position name="neck" joint="neck"/>
    <position name="elbow_servo" joint="elbow"/>
    <position name="waist" joint="waist"/>
    <position name="shoulder" joint="shoulder"/>
  </actuator>
  <keyframe>
    <key name="bent" qpos="0.1 0.2 0.3 0.4" ctrl="0.4 0.3 0.1 0.2"/>
    <key name="other" qpos="-0.5 0 0 0" ctrl="0 0 -0.5 0"/>
  </keyframe>
</mujoco>
