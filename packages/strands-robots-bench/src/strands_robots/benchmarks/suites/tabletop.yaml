name: tabletop
version: 1
description: Choosing, placing, drawers, a door, buttons, a peg and sorting, for one arm at a table.
benchmarks:
  - tabletop_pick_red
  - tabletop_pick_blue
  - tabletop_bowl
  - tabletop_open_drawer
  - tabletop_close_drawer
  - tabletop_open_door
  - tabletop_press_green
  - tabletop_press_blue
  - tabletop_peg
  - tabletop_sort
  - tabletop_stow
