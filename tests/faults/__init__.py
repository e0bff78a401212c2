"""What holds when processes, disks, clocks and services fail."""
