"""The tarn command."""

import contextlib
import json
import subprocess
from pathlib import Path

import nbformat
import pytest
from pyspark.sql.connect.session import SparkSession

from harness import ROOT, Kernel, notebook, serve, tarn


def test_run_passes_parameters_and_saves_the_outputs(workspace: Path) -> None:
    book = nbformat.reads(
        notebook("n = s = z = 0", "print(repr((n, s, z)))", "%%sql\nSELECT 7"), as_version=4
    )
    book.cells[0].metadata.tags = ["parameters"]
    nbformat.write(book, workspace / "n.ipynb")
    before = (workspace / "n.ipynb").read_text()
    text = "-o \"'; raise é\n"
    done = tarn(
        "run", "-p", "n", "-3", "n.ipynb", "-p", "s", text, "-p", "z", "007", "-o", "out.ipynb", cwd=workspace
    )
    assert done.returncode == 0, done.stderr
    assert (workspace / "n.ipynb").read_text() == before
    saved = nbformat.read(workspace / "out.ipynb", as_version=4)
    nbformat.validate(saved)
    assert [cell.execution_count for cell in saved.cells] == [1, 2, 3, 4]
    assert saved.cells[2].outputs[0].text == f"{(-3, text, '007')!r}\n"
    assert ">7</td>" in saved.cells[3].outputs[0].data["text/html"]


def test_run_stops_at_a_failure_and_still_saves(workspace: Path) -> None:
    (workspace / "n.ipynb").write_text(notebook("print('one')", "1 / 0", "print('three')"))
    done = tarn("run", "n.ipynb", "-o", "out.ipynb", cwd=workspace)
    assert (done.returncode, done.stdout) == (1, "one\n")
    assert "cell 2 failed with ZeroDivisionError" in done.stderr
    saved = nbformat.read(workspace / "out.ipynb", as_version=4)
    assert [[output.output_type for output in cell.outputs] for cell in saved.cells] == [
        ["stream"],
        ["error"],
        [],
    ]


def test_run_works_beside_the_notebook_and_fresh_leaves_the_lake_alone(workspace: Path) -> None:
    (workspace / "inner").mkdir()
    source = "spark.range(3).write.saveAsTable('t'); open('beside', 'w').close()"
    (workspace / "inner/n.ipynb").write_text(notebook(source))
    assert tarn("run", "inner/n.ipynb", "--fresh", cwd=workspace).returncode == 0
    assert (workspace / "inner/beside").exists()
    assert not (workspace / "lake").exists()
    assert tarn("run", "inner/n.ipynb", cwd=workspace).returncode == 0
    assert tarn("sql", "SELECT sum(id) AS total FROM t", cwd=workspace).stdout.split()[:3] == [
        "total",
        "-----",
        "3",
    ]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["run", "absent.ipynb"], "absent.ipynb"),
        (["run", "tarn.toml"], "not a Jupyter notebook"),
        (["run", "n.ipynb", "-p", "only"], "NAME and a VALUE"),
        (["run", "n.ipynb", "-p", "a b", "1"], "not a Python variable name"),
        (["run", "n.ipynb", "-o", "absent/out.ipynb"], "absent"),
        (["kernel", "-f", "n.ipynb"], "shell_port"),
        (["install", "--user", "--prefix", "x"], "prefix"),
        (["sql", "SELEC 1"], "PARSE_SYNTAX_ERROR"),
    ],
)
def test_a_bad_command_names_the_cause(workspace: Path, args: list[str], cause: str) -> None:
    (workspace / "n.ipynb").write_text(notebook("print('ran')"))
    done = tarn(*args, cwd=workspace)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


def test_run_fails_if_a_stream_failed_unnoticed(workspace: Path) -> None:
    source = (
        "import time\n"
        "rows = spark.readStream.format('rate').load().selectExpr(\"raise_error('bad row')\")\n"
        "rows.writeStream.format('console').start()\n"
        "while spark.streams.active: time.sleep(0.05)"
    )
    (workspace / "n.ipynb").write_text(notebook(source))
    done = tarn("run", "n.ipynb", cwd=workspace)
    assert done.returncode == 1
    assert "bad row" in done.stderr


def test_a_fault_in_tarn_toml_shows_under_the_cell_until_it_is_mended(workspace: Path) -> None:
    (workspace / "tarn.toml").write_text("lake = ")
    with contextlib.closing(Kernel(workspace)) as kernel:
        assert "tarn.toml" in kernel.fail("1").reply["evalue"]
        (workspace / "tarn.toml").write_text("")
        assert kernel.run("spark.range(2).count()").result == "2"


def test_sql_reads_standard_input(workspace: Path) -> None:
    assert (
        "42" in tarn("sql", cwd=workspace, stdin="CREATE TEMP VIEW v AS SELECT 42;\nSELECT * FROM v").stdout
    )


def test_serve_demands_its_token(workspace: Path) -> None:
    with serve(workspace) as engine:
        assert engine.spark.range(5).count() == 5
        stranger = SparkSession.builder.remote(engine.address.split(";")[0] + ";token=wrong").create()
        with pytest.raises(Exception, match="token"):
            stranger.range(5).count()


def test_install_under_go_run_leaves_a_kernel_that_runs(workspace: Path) -> None:
    command = ["go", "run", "./cmd/tarn", "install", "--prefix", workspace]
    subprocess.run(command, cwd=ROOT, check=True)
    for name in ("tarn", "synapse_pyspark"):
        program = Path(
            json.loads((workspace / "share/jupyter/kernels" / name / "kernel.json").read_text())["argv"][0]
        )
        assert program.is_relative_to(workspace)
        assert b"42" in subprocess.check_output([program, "sql", "SELECT 42"], cwd=workspace)
