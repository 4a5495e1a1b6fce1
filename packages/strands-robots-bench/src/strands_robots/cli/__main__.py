"""`python -m strands_robots.cli`"""

from strands_robots.cli import supervised_main

supervised_main()
