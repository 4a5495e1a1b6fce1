<mujoco model="blue_button">
  <asset>
    <material name="cap" rgba="0.15 0.35 0.85 1"/>
  </asset>
  <include file="button.xml"/>
</mujoco>
