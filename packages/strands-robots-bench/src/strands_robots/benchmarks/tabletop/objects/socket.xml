<!-- A block with a square hole, 28 mm wide and 20 mm deep. Its origin is in the middle of the hole's floor. -->
<mujoco model="socket">
  <default>
    <geom type="box" rgba="0.88 0.88 0.9 1"/>
  </default>

  <worldbody>
    <body name="socket" pos="0 0 0.005">
      <geom name="base" size="0.014 0.014 0.0025" pos="0 0 -0.0025" rgba="0.12 0.12 0.14 1"/>
      <replicate count="4" euler="0 0 90">
        <geom name="side" size="0.009 0.023 0.0125" pos="0.023 0.009 0.0075"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
