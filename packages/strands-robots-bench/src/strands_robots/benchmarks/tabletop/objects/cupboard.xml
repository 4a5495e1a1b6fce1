<!-- A cupboard whose door faces -y, and opens by 100 degrees. Its origin is on the floor, under the middle of its front.
     It is low, so that a wide hand that points down at the handle clears it. Fingers close along a site's x axis. -->
<mujoco model="cupboard">
  <default>
    <geom type="box" rgba="0.9 0.9 0.87 1"/>
    <site group="3"/>
    <default class="lining">
      <geom rgba="0.3 0.27 0.25 1" contype="0" conaffinity="0"/>
    </default>
    <default class="handle">
      <geom rgba="0.95 0.75 0.15 1"/>
    </default>
  </default>

  <worldbody>
    <body name="case">
      <geom name="top" size="0.05 0.035 0.002" pos="0 0.035 0.073"/>
      <geom name="base" size="0.046 0.033 0.002" pos="0 0.033 0.002"/>
      <geom name="left" size="0.002 0.035 0.0355" pos="-0.048 0.035 0.0355"/>
      <geom name="right" size="0.002 0.035 0.0355" pos="0.048 0.035 0.0355"/>
      <geom name="back" size="0.046 0.002 0.0355" pos="0 0.068 0.0355"/>
      <geom class="lining" size="0.046 0.0325 0.0005" pos="0 0.0335 0.0045"/>
      <geom class="lining" size="0.0005 0.0325 0.0335" pos="-0.0455 0.0335 0.0375"/>
      <geom class="lining" size="0.046 0.0005 0.0335" pos="0 0.0655 0.0375"/>
      <site name="hinge" pos="-0.05 -0.003 0"/>
      <site name="open" pos="-0.0592 -0.0882 0.052"/>  <!-- where the handle is at 75 degrees -->
      <body name="door" pos="-0.05 -0.003 0">
        <joint name="swing" axis="0 0 -1" range="0 100" damping="0.02" frictionloss="0.01" armature="0.001"/>
        <geom name="panel" size="0.05 0.003 0.036" pos="0.05 0 0.039" rgba="0.2 0.55 0.62 1" density="600"/>
        <geom name="stem" class="handle" size="0.004 0.008 0.004" pos="0.08 -0.011 0.052"/>
        <geom name="knob" class="handle" size="0.01 0.012 0.01" pos="0.08 -0.031 0.052"/>
        <site name="handle" pos="0.08 -0.031 0.052"/>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="case" body2="door"/>
  </contact>
</mujoco>
