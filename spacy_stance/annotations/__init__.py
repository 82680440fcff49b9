"""Sample rows for annotation, write the workbook, and read and align the annotators' labels."""
