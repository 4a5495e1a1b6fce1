from strands_robots.conformance import suite

test_conformance = suite("drone")
