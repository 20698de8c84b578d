"""The random-access preambles of 5G NR (3GPP TS 38.211, 6.3.3), whose long formats LTE shares."""
