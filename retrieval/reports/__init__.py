"""Results as pictures: self-contained HTML reports, and the previews that the web page shows too."""
