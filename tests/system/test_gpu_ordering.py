"""Words that the host polls are stored as the PTX memory model orders them. Needs nvcc, no GPU."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
pytestmark = pytest.mark.skipif(not NVCC, reason="there is no nvcc")


def compile_kernel(folder: Path, body: str) -> subprocess.CompletedProcess[str]:
    source = folder / "kernel.cu"
    source.write_text(
        '#include "kernels/cuda/ordering.cuh"\n#include "kernels/cuda/persistent.h"\n'
        f"__global__ void kernel(persistent_arguments a) {{ {body} }}\n"
    )
    command = [str(NVCC), "-std=c++17", "-arch=sm_75", f"-I{ROOT}", "-ptx", "-o", "-", str(source)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_every_signal_is_a_strong_access_of_its_scope(tmp_path: Path) -> None:
    body = """
        uint64_t first, second;
        store_to_host(a.fluxes, 0, acquire_from_host(&a.doorbells->job));
        store_to_host(a.product, 0, make_uint4(1, 2, 3, 4));
        release_to_host(a.finished, 1);
        load_from_device(a.tagged, first, second);
        store_to_device(a.tagged, second, first);
        release_to_device(&a.signals->job, acquire_from_device(&a.signals->blocks_done));
    """
    done = compile_kernel(tmp_path, body)
    assert done.returncode == 0, done.stderr
    assert re.findall(r"\b((?:ld|st)\.(?!param)\w+\.\w+|membar\.\w+)", done.stdout) == [
        *["ld.acquire.sys", "st.relaxed.sys", "st.relaxed.sys", "membar.sys", "st.relaxed.sys"],
        *["ld.relaxed.gpu", "st.relaxed.gpu", "ld.acquire.gpu", "membar.gl", "st.relaxed.gpu"],
    ]


def test_a_weak_store_to_a_polled_word_does_not_compile(tmp_path: Path) -> None:
    body = "__stwt(a.product, 1U);\n__stwt(a.fluxes, 1U);\n__stwt(a.finished, 1U);"
    errors = re.findall(r"kernel\.cu\((\d)\): error", compile_kernel(tmp_path, body).stderr)
    assert errors == ["3", "4", "5"]
