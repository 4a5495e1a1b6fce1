<!-- A square tray, 9 cm wide inside. Its origin is in the middle of its floor, where things come to rest. -->
<mujoco model="tray">
  <default>
    <geom type="box"/>
  </default>

  <worldbody>
    <body name="tray" pos="0 0 0.004">
      <geom name="base" size="0.045 0.045 0.002" pos="0 0 -0.002"/>
      <replicate count="4" euler="0 0 90">
        <geom name="side" size="0.002 0.047 0.007" pos="0.047 0.002 0.003"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
