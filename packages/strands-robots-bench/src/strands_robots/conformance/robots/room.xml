<!-- A scene with no actuator: lunar gravity, a floor below zero, a loose ball and a camera. -->
<mujoco>
  <option gravity="0 0 -1.62"/>
  <worldbody>
    <geom name="floor" type="plane" size="2 2 1" pos="0 0 -0.5"/>
    <camera name="ceiling" pos="0 0 2" fovy="90"/>
    <body name="ball">
      <freejoint/>
      <geom size="0.1"/>
    </body>
  </worldbody>
</mujoco>
