"""The shipped benchmarks and demo robots. They reach core through `plugin`, as a third party's would."""
