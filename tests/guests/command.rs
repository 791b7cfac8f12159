//! An ordinary program: prints its input and the files that it is given, as `cat - FILE...` does.
//! With `-o FILE`, it writes its input there instead.

use std::io::{self, Write};
use std::process::ExitCode;

fn main() -> io::Result<ExitCode> {
    if let [_, "-o", path] = std::env::args().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..] {
        return io::copy(&mut io::stdin(), &mut std::fs::File::create(path)?).map(|_| ExitCode::SUCCESS);
    }
    io::copy(&mut io::stdin(), &mut io::stdout())?;
    for path in std::env::args().skip(1) {
        match std::fs::read(&path) {
            Ok(contents) => io::stdout().write_all(&contents)?,
            Err(error) => {
                eprintln!("{path}: {error}");
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
