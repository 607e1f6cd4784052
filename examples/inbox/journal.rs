//! An output that an earlier run may have left in the middle of a line.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::de::IgnoredAny;

const LINE_START: &[u8] = br#"{"delivery":"#;

/// Opens it for appending. A torn line is cut off: its key was not confirmed, so it will come again.
pub fn open(path: &Path) -> io::Result<File> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let (start, mut tail) = (start_of_last_line(&mut file)?, Vec::new());
    file.seek(SeekFrom::Start(start))?;
    (&file).take(2 * crate::input::MAX_LINE as u64).read_to_end(&mut tail)?;
    let is_ours = LINE_START.iter().zip(&tail).all(|(ours, found)| ours == found);
    if is_ours && serde_json::from_slice::<IgnoredAny>(&tail).is_err() {
        file.set_len(start)?;
    } else {
        file.write_all(b"\n")?;
    }
    // The store must not outlive the name of a new file.
    #[cfg(unix)]
    std::path::absolute(path)?.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
    Ok(file)
}

fn start_of_last_line(file: &mut File) -> io::Result<u64> {
    let mut end = file.metadata()?.len();
    while end > 0 {
        let (start, mut block) = (end.saturating_sub(1 << 16), Vec::new());
        file.seek(SeekFrom::Start(start))?;
        file.take(end - start).read_to_end(&mut block)?;
        if let Some(newline) = block.iter().rposition(|byte| *byte == b'\n') {
            return Ok(start + newline as u64 + 1);
        }
        end = start;
    }
    Ok(0)
}
