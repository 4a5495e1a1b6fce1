"""The checks. A check's id is its module and its function, and is stable: never rename one."""
