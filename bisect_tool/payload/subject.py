"""Loading the model and its inputs."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping
from typing import Any

import torch

SEQUENCE_LENGTH = 64
BATCH = 2


class UnusableError(Exception):
    """The user's files are at fault, whatever the commit."""


def _from_file(path: str) -> Any:
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("bisect_acc_model", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)  # Dynamo imports it by name
    # No bytecode may be written beside the user's file, which may be in their checkout.
    sys.dont_write_bytecode, before = True, sys.dont_write_bytecode
    spec.loader.exec_module(module)
    sys.dont_write_bytecode = before
    if not callable(getattr(module, "build", None)):
        raise UnusableError(f"{path} must define build(), which returns (module, inputs)")
    built = module.build()
    if not isinstance(built, (tuple, list)) or len(built) != 2 or not callable(built[0]):
        raise UnusableError(f"build() in {path} must return (module, inputs), not {type(built).__name__}")
    return built


def _from_timm(name: str, batch: int) -> Any:
    import timm

    model = timm.create_model(name, pretrained=timm.is_model_pretrained(name) or "." in name)
    return model, (torch.randn(batch, *model.default_cfg["input_size"]),)


def _from_torchvision(name: str, batch: int) -> Any:
    import torchvision

    name, _, weights = name.partition(".")
    return torchvision.models.get_model(name, weights=weights or None), (torch.randn(batch, 3, 224, 224),)


def _from_hub(name: str, batch: int) -> Any:
    import transformers

    config = transformers.AutoConfig.from_pretrained(name)
    architectures = [getattr(transformers, one, None) for one in config.architectures or []]
    model = next(filter(None, architectures), transformers.AutoModel).from_pretrained(name).float()
    model.config.use_cache = False
    if model.main_input_name == "pixel_values":
        size = getattr(config, "image_size", 224)
        return model, {"pixel_values": torch.randn(batch, getattr(config, "num_channels", 3), size, size)}
    if model.main_input_name != "input_ids":
        return model, None
    inputs = {"input_ids": torch.randint(0, config.vocab_size, (batch, SEQUENCE_LENGTH))}
    return model, {**inputs, "decoder_input_ids": inputs["input_ids"]} if config.is_encoder_decoder else inputs


def read_tensors(path: str) -> Any:
    """`.npz` arrays named arr_0, arr_1... are positional; other names are keywords."""
    try:
        if not path.endswith(".npz"):
            return torch.load(path, map_location="cpu", weights_only=True)
        import numpy

        with numpy.load(path, allow_pickle=False) as archive:
            tensors = {name: torch.from_numpy(archive[name]) for name in archive.files}
    except Exception as error:
        reason = str(error).strip().partition("\n")[0][:150]
        raise UnusableError(f"cannot read {path} as tensors only: {type(error).__name__}: {reason}") from error
    return tuple(tensors.values()) if all(name.startswith("arr_") for name in tensors) else tensors


def load(case: dict[str, Any]) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    library, _, name = case["model"].partition(":")
    loaders = {"timm": _from_timm, "hf": _from_hub, "torchvision": _from_torchvision}
    batch = case["batch_size"]
    model, inputs = loaders[library](name, batch or BATCH) if library in loaders else _from_file(case["model"])
    if case["inputs"]:
        inputs = read_tensors(case["inputs"])
    if inputs is None and library in loaders:
        raise UnusableError(f"no inputs can be made up for {name}; give --inputs FILE")
    if isinstance(inputs, Mapping):
        args, kwargs = (), dict(inputs)
    else:
        args, kwargs = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,), {}
    if batch and library not in loaders:
        args, kwargs = _with_batch((args, kwargs), batch)
    return model, args, kwargs


def map_tensors(function: Any, value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return type(value)({key: map_tensors(function, item) for key, item in value.items()})
    if isinstance(value, (list, tuple)):
        items = [map_tensors(function, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    return value


def tensors_in(value: Any) -> list[Any]:
    found: list[Any] = []
    map_tensors(found.append, value)
    return found


def _with_batch(inputs: Any, batch: int) -> Any:
    """The first input's first dimension is the batch; rows are repeated or dropped to fit."""
    present = next((len(tensor) for tensor in tensors_in(inputs) if tensor.ndim), 0)
    rows = torch.arange(batch) % max(present, 1)
    return map_tensors(lambda tensor: tensor[rows] if tensor.ndim and len(tensor) == present else tensor, inputs)
