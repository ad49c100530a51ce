"""Methods that stand on the hull of the rows: SiVM, its vertices, archetypoids and bounds."""
