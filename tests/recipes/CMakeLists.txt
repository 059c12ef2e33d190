# The tests of the manual's recipes for launchers.
