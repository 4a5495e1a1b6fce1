<!-- A 3 kg body that stands on 144 bristles. -->
<mujoco>
  <worldbody>
    <body name="brush" pos="0 0 0.01">
      <freejoint/>
      <inertial pos="0.165 0.165 0" mass="3" diaginertia="0.03 0.03 0.06"/>
      <replicate count="12" offset="0.03 0 0">
        <replicate count="12" offset="0 0.03 0">
          <geom size="0.01"/>
        </replicate>
      </replicate>
    </body>
  </worldbody>
</mujoco>
