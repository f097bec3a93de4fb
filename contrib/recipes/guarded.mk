# Include this first in a makefile. make ignores $SHELL in the environment.
SHELL := guarded-bash
