"""Prints what torch sees of the machine, and whether the device is there. Usage: describe.py PROOF"""

from __future__ import annotations

import importlib
import json
import sys
from contextlib import suppress

# The error is quoted in a message of one line.
LONGEST_QUOTE = 200
FACTS = {
    "torch_isa": "torch.backends.cpu.get_cpu_capability()",
    "torch_amx": "torch._C._cpu._is_amx_tile_supported()",
    "torch_amx_bf16": "torch.cpu.get_capabilities()['amx_bf16']",
    "torch_threads": "torch.get_num_threads()",
    "torch_gpu": "torch.cuda.get_device_name() if torch.cuda.is_available() else torch.xpu.get_device_name()",
    "build_config": "' '.join(torch.__config__.show().split())",
}


def main() -> None:
    names = {"torch": importlib.import_module("torch")}
    # `describe` in check/dispatch.py reads the last line. Any step may kill the process, so print before each one.
    facts = {"present": "False"}
    print(json.dumps(facts), flush=True)
    try:
        facts["present"] = str(bool(eval(sys.argv[1], names)))
    except Exception as error:
        first_line = str(error).strip().partition("\n")[0]
        facts["trouble"] = first_line[:LONGEST_QUOTE]
    print(json.dumps(facts), flush=True)
    for name, expression in FACTS.items():
        # Older releases lack some of these calls, and not every project under test has torch's whole API.
        with suppress(Exception):
            facts[name] = str(eval(expression, names))
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
