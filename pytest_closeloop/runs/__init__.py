"""What tests did: reports, the call map, the scratch copy and child pytest processes."""
