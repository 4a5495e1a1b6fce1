<!-- A cabinet with one drawer, which opens by 8.5 cm along -y. Its origin is on the floor, under the middle of its front.
     It is low, so that a wide hand that points down at the handle clears it. Fingers close along a site's x axis. -->
<mujoco model="cabinet">
  <default>
    <geom type="box" rgba="0.9 0.9 0.87 1"/>
    <site group="3"/>
    <default class="drawer">
      <geom rgba="0.2 0.55 0.62 1" density="600"/>
    </default>
    <default class="handle">
      <geom rgba="0.95 0.75 0.15 1"/>
    </default>
  </default>

  <worldbody>
    <body name="case">
      <geom name="top" size="0.064 0.05 0.002" pos="0 0.05 0.05"/>
      <geom name="left" size="0.002 0.05 0.024" pos="-0.062 0.05 0.024"/>
      <geom name="right" size="0.002 0.05 0.024" pos="0.062 0.05 0.024"/>
      <geom name="back" size="0.06 0.002 0.024" pos="0 0.098 0.024"/>
      <site name="closed" pos="0 -0.034 0.032"/>
      <site name="open" pos="0 -0.114 0.032"/>
      <body name="drawer" childclass="drawer">
        <joint name="slide" type="slide" axis="0 -1 0" range="0 0.085" damping="4" frictionloss="0.3" armature="0.1"/>
        <geom name="base" size="0.055 0.045 0.003" pos="0 0.045 0.005"/>
        <geom name="face" size="0.064 0.003 0.024" pos="0 -0.003 0.026"/>
        <geom name="drawer_left" size="0.002 0.047 0.014" pos="-0.057 0.047 0.016"/>
        <geom name="drawer_right" size="0.002 0.047 0.014" pos="0.057 0.047 0.016"/>
        <geom name="drawer_back" size="0.055 0.002 0.014" pos="0 0.092 0.016"/>
        <geom name="stem" class="handle" size="0.004 0.008 0.004" pos="0 -0.014 0.032"/>
        <geom name="knob" class="handle" size="0.01 0.012 0.01" pos="0 -0.034 0.032"/>
        <site name="handle" pos="0 -0.034 0.032"/>
        <site name="inside" pos="0 0.038 0.008"/>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="case" body2="drawer"/>
  </contact>
</mujoco>
