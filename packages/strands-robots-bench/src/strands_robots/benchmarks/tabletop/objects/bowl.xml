<!-- A loose bowl, 13 cm across and 3 cm high. Its origin is in the middle of its floor, where things come to rest. -->
<mujoco model="bowl">
  <default>
    <geom rgba="0.93 0.92 0.88 1" density="1800"/>
  </default>

  <worldbody>
    <body name="bowl" pos="0 0 0.006">
      <freejoint/>
      <geom name="base" type="cylinder" size="0.05 0.003" pos="0 0 -0.003"/>
      <replicate count="16" euler="0 0 22.5">
        <geom name="side" type="box" size="0.002 0.0122 0.015" pos="0.056 0 0.0105" euler="0 30 0"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>
