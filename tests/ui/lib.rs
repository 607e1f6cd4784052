//! Empty. `trybuild` passes features on only through a library.
