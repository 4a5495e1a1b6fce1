<!-- A 3 kg palm with two 0.25 kg fingers, of which one mimics the other; and a 1 kg disc whose inertia is rotated. -->
<robot name="pincer">
  <link name="palm">
    <inertial><mass value="3"/><inertia ixx="0.03" iyy="0.03" izz="0.03" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><geometry><box size="0.2 0.2 0.1"/></geometry></collision>
  </link>
  <link name="tag"/>
  <joint name="tag" type="fixed"><parent link="palm"/><child link="tag"/><origin xyz="0.2 0 0" rpy="0 0 1"/></joint>
  <link name="left">
    <inertial><mass value="0.25"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="grip" type="prismatic">
    <parent link="palm"/><child link="left"/><axis xyz="0 1 0"/><limit lower="0" upper="0.1" effort="50" velocity="1"/>
  </joint>
  <link name="right">
    <inertial><mass value="0.25"/><inertia ixx="1e-3" iyy="1e-3" izz="1e-3" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
  <joint name="follow" type="prismatic">
    <parent link="palm"/><child link="right"/><axis xyz="0 1 0"/><limit lower="-0.1" upper="0" effort="50" velocity="1"/>
    <mimic joint="grip" multiplier="-0.5"/>
  </joint>
  <link name="disc">
    <inertial>
      <origin rpy="0 1.5707963267948966 0"/><mass value="1"/>
      <inertia ixx="0.08" iyy="0.05" izz="0.04" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="spin" type="continuous">
    <parent link="palm"/><child link="disc"/><axis xyz="0 0 1"/><limit effort="0.4" velocity="100"/>
  </joint>
</robot>
