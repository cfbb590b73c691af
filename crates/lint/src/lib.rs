//! Finds missing waits, hazards and register faults in AMD GPU machine code.
