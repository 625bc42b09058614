"""What tests did, recorded where they run: results, failures and the call map."""
