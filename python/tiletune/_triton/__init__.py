"""Captures a program's Triton launches, and applies tuned tables to them.

The program has its own copy of these modules, which `capture` and `run` put on a command's path
under another name. So all imports within the package are relative.
"""
