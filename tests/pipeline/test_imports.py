import subprocess
import sys

TABLE_MODULES = {
    *("spacy_stance.tables", "pandas", "polars", "pyarrow", "python_calamine", "xlsxwriter"),
    *("openpyxl", "clevercsv", "xopen"),
}
PROGRAM = """
import sys
import spacy

nlp = spacy.blank("en")
nlp.add_pipe("stance_detector")
nlp.add_pipe("humor_rater")
print(*sys.modules)
"""


def test_add_pipe_imports_no_table_library():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    modules = set(process.stdout.split())
    assert "spacy_stance.pipeline" in modules
    assert modules & TABLE_MODULES == set()
