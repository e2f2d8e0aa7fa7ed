"""Prints what torch sees of the machine, and whether the device is there. Usage: describe.py PROOF"""

from __future__ import annotations

import importlib
import json
import sys
from contextlib import suppress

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
    facts = {"present": "False"}
    print(json.dumps(facts), flush=True)
    try:
        facts["present"] = str(bool(eval(sys.argv[1], names)))
    except Exception as error:
        facts["trouble"] = str(error).strip().partition("\n")[0][:200]
    print(json.dumps(facts), flush=True)
    for name, expression in FACTS.items():
        with suppress(Exception):  # each came with some release, and not every subject has torch's whole API
            facts[name] = str(eval(expression, names))
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
