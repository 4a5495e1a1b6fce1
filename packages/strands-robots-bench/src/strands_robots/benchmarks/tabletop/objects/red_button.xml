<mujoco model="red_button">
  <asset>
    <material name="cap" rgba="0.85 0.15 0.15 1"/>
  </asset>
  <include file="button.xml"/>
</mujoco>
