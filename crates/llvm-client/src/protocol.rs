//! The messages. Each is a fixed number of fields, and each field is a 64-bit length and that many bytes.

use std::io::{self, Read, Write};

/// As [`Request::cpu`]: this machine's processor, with all its features before [`Request::features`] apply.
pub const HOST_CPU: &str = "native";

/// One module to compile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Request {
    /// LLVM IR, in its text form.
    pub text: String,
    /// The passes to run first, in the syntax of `opt -passes`. May be empty.
    pub passes: String,
    /// The target triple.
    pub triple: String,
    /// The processor's name, or [`HOST_CPU`].
    pub cpu: String,
    /// Features to add or remove, such as `+fma,-avx512f`.
    pub features: String,
}

/// An object file, or what LLVM had to say.
pub type Answer = Result<Vec<u8>, String>;

impl Request {
    /// Sends it.
    pub fn write(&self, mut to: impl Write) -> io::Result<()> {
        let fields = [&self.text, &self.passes, &self.triple, &self.cpu, &self.features];
        fields.iter().try_for_each(|field| write_field(&mut to, field.as_bytes()))
    }

    /// Receives one.
    pub fn read(mut from: impl Read) -> io::Result<Self> {
        let mut next = || String::from_utf8(read_field(&mut from)?).map_err(io::Error::other);
        Ok(Self { text: next()?, passes: next()?, triple: next()?, cpu: next()?, features: next()? })
    }
}

/// Sends an answer.
pub fn write_answer(mut to: impl Write, answer: &Answer) -> io::Result<()> {
    let fields = match answer {
        Ok(object) => [object.as_slice(), &[]],
        Err(message) => [&[], message.as_bytes()],
    };
    fields.iter().try_for_each(|field| write_field(&mut to, field))
}

/// Receives an answer.
pub fn read_answer(mut from: impl Read) -> io::Result<Answer> {
    let (object, message) = (read_field(&mut from)?, read_field(&mut from)?);
    Ok(if object.is_empty() { Err(String::from_utf8_lossy(&message).into_owned()) } else { Ok(object) })
}

fn write_field(to: &mut impl Write, field: &[u8]) -> io::Result<()> {
    to.write_all(&(field.len() as u64).to_le_bytes())?;
    to.write_all(field)
}

fn read_field(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut field) = ([0; 8], Vec::new());
    from.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let whole = from.take(length).read_to_end(&mut field)? as u64 == length;
    whole.then_some(field).ok_or(io::ErrorKind::UnexpectedEof.into())
}
