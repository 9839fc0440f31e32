"""Compiles exported C under the strictest flags and the sanitizers, and runs rows through it."""

import subprocess

import numpy as np

from alnhdl.export.c_source import to_c

FLAGS = "-std=c99 -Wall -Wextra -Werror -pedantic -fsanitize=address,undefined -fno-sanitize-recover=all"

# Reads rows of doubles, and prints the codes and then the answer of each.
HARNESS = """
#include <stdio.h>
#define M{n}_DECLARATIONS_ONLY
#include "m{n}.c"
void run{n}(void) {{
    static double values[M{n}_FIELDS];
    static m{n}_code codes[M{n}_FIELDS];
    FILE *rows = fopen("rows{n}", "rb"), *out = fopen("out{n}", "w");
    while (fread(values, sizeof values, 1, rows)) {{
        for (int i = 0; i < M{n}_FIELDS; i++) codes[i] = {code};
        {answer}
        fputc(10, out);
    }}
    fclose(rows);
    fclose(out);
}}
"""
ONE = 'fprintf(out, "%ld", (long)m{n}_predict(codes));'
SEVERAL = """uint8_t labels[M{n}_SCORES];
        m{n}_predict(codes, labels);
        for (int i = 0; i < M{n}_SCORES; i++) fprintf(out, "%d ", labels[i]);"""


def compile_and_run(folder, sources, optimize="-O0"):
    for command in (["cc", *FLAGS.split(), optimize, "-o", "program", *sources], ["./program"]):
        done = subprocess.run(command, cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")[:3000]
    return done.stdout


def c_outputs(folder, cases, *, scale=False, optimize="-O0", edit=str):
    """Return each (model, rows)'s outputs. Rows are codes, or with `scale` the numbers themselves."""
    main = ""
    for n, (model, rows) in enumerate(cases):
        (folder / f"m{n}.c").write_text(edit(to_c(model, f"m{n}")))
        np.asarray(rows, float).tofile(folder / f"rows{n}")
        code = f"m{n}_number_code(i, values[i])" if scale else f"(m{n}_code)values[i]"
        main += HARNESS.format(
            n=n, code=code, answer=(SEVERAL if model.task == "multilabel" else ONE).format(n=n)
        )
    calls = "".join(f"run{n}();" for n in range(len(cases)))
    (folder / "main.c").write_text(f"{main}int main(void) {{ {calls} return 0; }}\n")
    compile_and_run(folder, ["main.c", *(f"m{n}.c" for n in range(len(cases)))], optimize)
    return [
        np.loadtxt(folder / f"out{n}", np.int64, ndmin=1 + (model.task == "multilabel"))
        for n, (model, _) in enumerate(cases)
    ]
