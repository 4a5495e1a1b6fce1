<!-- A block whose solver options stop the creep of soft friction, as a gripper's do. -->
<mujoco>
  <option cone="elliptic" impratio="100"/>
  <worldbody>
    <body name="block" pos="0 0 0.02">
      <freejoint/>
      <geom type="box" size="0.1 0.1 0.02" mass="1"/>
    </body>
  </worldbody>
</mujoco>
