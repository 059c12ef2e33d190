# shellcheck shell=bash
# Puts the tools of requirements.txt on PATH. The versions are pinned because verdicts change.

require python3:python3 python3-ensurepip:python3-venv git:git
[[ -d build/tools ]] || python3 -m venv build/tools
quietly build/tools/bin/pip install -r .ci/requirements.txt
PATH=$PWD/build/tools/bin:$PATH
