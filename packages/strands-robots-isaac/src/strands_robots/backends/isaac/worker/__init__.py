"""The program that hosts the simulator. It runs under Isaac Sim's interpreter, so it imports nothing else of ours."""
