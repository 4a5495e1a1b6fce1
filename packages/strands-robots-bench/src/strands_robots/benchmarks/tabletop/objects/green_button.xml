<mujoco model="green_button">
  <asset>
    <material name="cap" rgba="0.15 0.7 0.25 1"/>
  </asset>
  <include file="button.xml"/>
</mujoco>
