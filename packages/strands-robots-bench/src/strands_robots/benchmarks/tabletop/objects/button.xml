<!-- A push button that takes 2 N and goes down by 8 mm. The file that includes this one defines the material `cap`.
     The origin of the body `cap` is on its top. -->
<mujoco>
  <worldbody>
    <body name="housing" pos="0 0 0.022">
      <geom name="housing" type="box" size="0.027 0.027 0.009" pos="0 0 -0.013" rgba="0.2 0.21 0.24 1"/>
      <body name="cap" pos="0 0 0.008">
        <joint name="travel" type="slide" axis="0 0 -1" range="0 0.008" stiffness="200" springref="-0.002"
               damping="8" armature="0.1" solreflimit="0.01 1" solimplimit="0.99 0.999 0.001"/>
        <geom name="cap" type="cylinder" size="0.021 0.008" pos="0 0 -0.008" mass="0.02" material="cap"/>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="housing" body2="cap"/>
  </contact>
</mujoco>
