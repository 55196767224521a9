"""The tools of docs/debugging.md."""

import linecache
import os
import re
import subprocess
from html.parser import HTMLParser

import pytest
import swell
import twin
from common import BUILD
from swell import Tensor, f32

SMALL_GEMM = "gemm --shape M=64,N=64,K=512 --set b=mxfp4 --target"
SCHEDULES = {"sm_90a": "h100", "gfx950": "mi355", "gfx942": "mi355"}


def program(line, status=0, **environment):
    command = [BUILD / "bin/swell", *line.split()]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("kernel", [f"{SMALL_GEMM} sm_90a", f"{twin.__file__}:twin --target sm_90a"])
def test_passes_are_shown_though_the_kernel_is_cached(kernel):
    cached = program(f"compile {kernel} --emit distributed").stdout
    done = program(f"compile {kernel} --emit distributed --print-after stagger-groups --time-passes")
    assert done.stdout == cached
    printed, timings = done.stderr.split("\npass ")
    assert printed == f"// after stagger_groups, run 1\n{cached}"
    rows = {line.split()[0]: line.split()[1:] for line in timings.splitlines()}
    assert rows["distribute"][0] == "1" and int(rows["simplify"][0]) > 1
    assert int(rows["lower"][3]) > int(rows["distribute"][3])


def test_all_prints_after_every_run_of_every_pass():
    log = program(f"compile {SMALL_GEMM} gfx950 --backend direct --print-after all --time-passes").stderr
    runs = {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+) +\S+ +\S+ +\d+$", log, re.M)}
    assert {name: int(run) for name, run in re.findall(r"^// after (\w+), run (\d+)$", log, re.M)} == runs
    assert {"specialize", "use_windows"} < set(runs)


def test_a_pass_that_did_not_run_is_refused(tmp_path):
    done = program(f"compile {SMALL_GEMM} sm_90a --print-after simplfy -o {tmp_path}/out", status=2)
    assert "did you mean 'simplify'?" in done.stderr and not list(tmp_path.iterdir())


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def section(page, name):
    return page.split(f'<section id="{name}">')[1].split("</section>")[0]


@pytest.mark.parametrize("target", ["sm_90a", "gfx950", "gfx942"])
def test_the_page_stands_alone_and_has_a_loop_beside_its_source(target):
    page = program(
        f"explain {twin.__file__}:twin --target {target} --set schedule={SCHEDULES[target]} --html"
    ).stdout
    parsed = Page(page)
    assert not parsed.tags & {"script", "link", "img"}
    assert all(value.startswith("#") for key, value in parsed.attributes if key in ("href", "src"))
    rows = [Page(row).text for row in section(page, "code").split("<tr>")]
    assert any("return swell.mma(" in row and re.search("wgmma.mma|v_mfma", row) for row in rows)
    slots = re.findall(r"<tr><th>slot \d+(.*)", section(page, "pipeline"))
    assert len(slots) > 1 and re.findall(r"(?:fetch|read) \d+", slots[1])[:2] == ["fetch 1", "read 1"]


def test_the_page_has_the_lanes_of_wgmmas_accumulator():
    """As the PTX manual draws them: four lanes to a row, with two neighbours each, and again 8 rows down."""
    page = program(
        "explain gemm --target sm_90a --shape 64x64x64 --set tile=64x64x64 --set waves=4x1 --html"
    ).stdout
    rows = section(page, "layouts").split("</table>")[0].split("<tr>")[2:]
    assert re.findall(r'title="wave 0, (.*?)"', rows[9])[:5] == [
        *(f"lane {lane}, register 2 to 3" for lane in range(4, 8)),
        "lane 4, register 6 to 7",
    ]


@pytest.mark.parametrize("padding, verdict", [(0, "8-way bank conflicts"), (1, "no bank conflicts")])
def test_the_page_finds_the_conflicts_of_a_transpose(padding, verdict):
    """A lane stores 4 neighbours of y, so 8 lanes read from one column of 32 words' pitch."""
    M, N = swell.dims("M N")

    @swell.kernel
    def transpose(x: Tensor[M, N, f32], y: Tensor[N, M, f32]):
        tile = swell.shared_tensor("</td><script>", f32, M, N, padding=padding)
        swell.write(tile, swell.read(x))
        swell.write(y, swell.read(tile))

    schedule = swell.Schedule().tile(M=32, N=32).waves(M=1).coalesce(False)
    page = Page(swell.compile(transpose, schedule, "sm_90a", {"M": 32, "N": 32}).explain_html())
    assert "script" not in page.tags and "</td><script>" in page.text
    assert (
        max(re.findall(r"the worst of \d+: (.*)", page.text), key=lambda each: each != "no bank conflicts")
        == verdict
    )


def test_what_the_language_composes_has_the_line_of_its_call():
    M, K = swell.dims("M K")

    @swell.kernel
    def waves(x: Tensor[M, K, swell.mxfp4], y: Tensor[M, K, f32]):
        numbers = swell.read(x).to(f32)
        swell.write(y, swell.prefix_sum(swell.sin(numbers), K))

    first = waves.function.__code__.co_firstlineno
    listing = swell.compile(waves, swell.Schedule().tile(M=1, K=32), "gfx950", backend="direct").asm()
    assert set(re.findall(r"; (\S+):(\d+)$", listing, re.M)) == {(__file__, str(first + i)) for i in (2, 3)}


def test_line_information_adds_lines_and_changes_no_instruction():
    line = f"compile {twin.__file__}:twin --target sm_90a"
    plain, with_lines = program(line, SWELL_LINE_INFO="0").stdout, program(line, SWELL_LINE_INFO="1").stdout
    assert re.sub(r"^ *\.(loc|file) .*\n", "", with_lines, flags=re.M) == plain
    assert f'.file 1 "{twin.__file__}"' in with_lines
    number = re.findall(r"\.loc 1 (\d+)", with_lines.split("wgmma.mma_async")[0])[-1]
    assert "swell.mma(" in linecache.getline(twin.__file__, int(number))
    start_up = re.findall(r"\.loc 1 (\d+)", with_lines.split("mbarrier.init")[0])[-1]
    assert ".stage(" in linecache.getline(twin.__file__, int(start_up))
