//! Noticing that a folder's volume has been unmounted.
//!
//! That leaves an empty folder of the parent file system in its place. A source would take it for a
//! drained one, and what a sink wrote there would be hidden when the volume came back.

use std::io;
use std::path::{Path, PathBuf};

use crate::backend::disk::FileId;

pub(super) struct Volume {
    /// `None` on the root file system. The path is kept and not the device, whose number can change
    /// when it is mounted again.
    mount_point: Option<PathBuf>,
}

impl Volume {
    /// `folder` must be canonical.
    pub(super) fn of(folder: &Path) -> Self {
        let mount_point = folder.ancestors().find(|path| is_mount_point(path).unwrap_or(false));
        Self { mount_point: mount_point.map(Path::to_owned) }
    }

    pub(super) fn check_mounted(&self) -> io::Result<()> {
        let Some(path) = &self.mount_point else { return Ok(()) };
        match is_mount_point(path) {
            Ok(true) => Ok(()),
            Ok(false) => Err(io::Error::other("its file system is not mounted")),
            Err(error) => Err(io::Error::other(format!("its file system is away: {error}"))),
        }
    }
}

fn is_mount_point(path: &Path) -> io::Result<bool> {
    let device = |path: &Path| path.metadata().map(|found| FileId::from(&found).device);
    path.parent().map_or(Ok(false), |parent| Ok(device(path)? != device(parent)?))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_that_has_become_a_plain_folder_or_has_gone_is_noticed() {
        let mounted = Volume::of(Path::new("/proc/self/fd"));
        assert_eq!(mounted.mount_point.as_deref(), Some(Path::new("/proc")));
        mounted.check_mounted().unwrap();

        let plain = tempfile::tempdir().unwrap();
        for (path, cause) in
            [(plain.path().to_owned(), "not mounted"), (plain.path().join("a"), "away")]
        {
            let error = Volume { mount_point: Some(path) }.check_mounted().unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
