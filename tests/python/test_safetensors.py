"""Swell's reader and writer against the format's own."""

import pickle
import struct

import numpy as np
import pytest
import safetensors
import swell
import torch
from safetensors.torch import load_file, save_file


def entry(name="a", type="U8", shape="[2]", offsets="[0,2]", more=""):
    return f'"{name}":{{{more}"dtype":"{type}","shape":{shape},"data_offsets":{offsets}}}'


def header(*entries):
    return "{" + ",".join(entries) + "}"


def nested(levels):
    return '"x":' + "[" * levels + "]" * levels + ","


def verdicts(text, path):
    """Whether each reader opens this header with two bytes of data."""
    path.write_bytes(struct.pack("<Q", len(text.encode())) + text.encode() + b"xy")
    opens = []
    for reader in (swell._core.File, lambda path: safetensors.safe_open(path, "np")):
        try:
            opens.append(bool(reader(str(path))))
        except (swell.InputError, safetensors.SafetensorError):
            opens.append(False)
    return opens


GOOD = {
    "padding": " " + header(entry()) + " \n\t",
    "null metadata": header('"__metadata__":null', entry()),
    "an unknown field": header(entry(more=nested(125))),
    "rank 0": header(entry(type="F16", shape="[]")),
    "empty tensors": header(entry(), *(entry(n, shape="[0,9]", offsets=f"[{n},{n}]") for n in (0, 2))),
    "odd rows of 4 bits": header(entry(type="F4", shape="[4,1]")),
    "an empty name": header(entry("")),
}
BAD = {
    "a byte order mark": "\ufeff" + header(entry()),
    "text after a zero byte": header(entry()) + "\0x",
    "a field twice": header(entry(more='"dtype":"I8",')),
    "deep lists": header(entry(more=nested(126))),
    "a hole": header(entry(shape="[1]", offsets="[1,2]")),
    "bytes left over": header(entry(shape="[1]", offsets="[0,1]")),
    "an overlap": header(entry(), entry("b", shape="[1]", offsets="[1,2]")),
    "an empty tensor inside another": header(entry(), entry("b", shape="[0]", offsets="[1,1]")),
    "half a byte": header(entry(type="F4", shape="[3]")),
    "12 bits": header(entry(type="F6_E2M3")),
    "a size with a point": header(entry(shape="[2.0]")),
    "a number as metadata": header('"__metadata__":{"k":1}', entry()),
}


@pytest.mark.parametrize("case", GOOD | BAD)
def test_both_readers_take_the_same_headers(case, tmp_path):
    assert verdicts((GOOD | BAD)[case], tmp_path / "file") == [case in GOOD] * 2


@pytest.mark.parametrize(
    "entries", [(entry(), entry(type="I8")), ('"__metadata__":{"k":"1","k":"2"}', entry())]
)
def test_a_key_that_comes_twice_is_refused_as_the_format_says(entries, tmp_path):
    assert not verdicts(header(*entries), tmp_path / "file")[0]


def test_every_type_goes_both_ways(tmp_path):
    types = "uint8 int8 uint16 int16 uint32 int64 uint64 int32 float16 bfloat16 float32 float64"
    types += " float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e8m0fnu"
    raw = torch.arange(72).to(torch.uint8).reshape(3, 24)
    given = {name: raw.clone().view(getattr(torch, name)) for name in types.split()}
    given |= {
        "bool": raw > 9,
        "scalar": torch.tensor(1.5),
        "empty": torch.zeros(0, 3),
        "é\n": raw[:1, :3].clone(),
    }
    save_file(given, tmp_path / "theirs.safetensors")
    swell.save(tmp_path / "ours.safetensors", swell.Checkpoint(tmp_path / "theirs.safetensors"))

    def described(tensors):
        return {k: (v.dtype, v.shape, v.reshape(-1).view(torch.uint8).tolist()) for k, v in tensors.items()}

    assert described(load_file(tmp_path / "ours.safetensors")) == described(given)


def test_a_checkpoint_reads_a_header_once_unless_its_file_changes(tmp_path, monkeypatch):
    path, opened, open_file = tmp_path / "model.safetensors", [], swell._core.File
    swell.save(path, {f"t{number}": np.full(2048, number) for number in range(20)})
    monkeypatch.setattr(swell._core, "File", lambda name: opened.append(name) or open_file(name))
    checkpoint = swell.Checkpoint(path)
    assert sorted(each[0] for each in checkpoint.values()) == list(range(20)) and len(opened) == 1
    assert pickle.loads(pickle.dumps(checkpoint))["t7"][0] == 7
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(swell.InputError, match="truncated"):
        checkpoint["t9"]
