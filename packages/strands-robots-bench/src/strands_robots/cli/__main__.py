"""`python -m strands_robots.cli`"""

from strands_robots.cli import main

raise SystemExit(main())
