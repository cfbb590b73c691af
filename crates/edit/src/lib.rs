//! Rewrites AMD GPU code inside its containers.
