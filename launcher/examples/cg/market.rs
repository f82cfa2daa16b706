//! Reads a Matrix Market file: coordinate or array, of any field but complex, and of any symmetry.

use crate::sparse::{Entry, Sparse};

/// The most rows or columns. A vector of this length takes 2 GiB.
const MAX_SIDE: usize = 1 << 28;

struct Header {
    dense: bool,
    pattern: bool,
    /// What an entry is multiplied by on the other side of the diagonal, if the file holds only one side.
    mirror: Option<f64>,
}

/// An error starts with the number of its line.
pub fn parse(bytes: &[u8]) -> Result<Sparse, String> {
    let text = decode(bytes).replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let at = |number: usize| move |problem: String| format!("line {number}: {problem}");

    let (number, banner) = lines.next().unwrap_or((1, ""));
    let header = header(banner).map_err(at(number))?;
    let mut lines = lines.filter(|(_, line)| !line.starts_with('%'));
    let end = at(text.lines().count());

    let (number, line) = lines.next().ok_or_else(|| end("the file ends before the size of the matrix".into()))?;
    let [height, width, count] = size(line, &header).map_err(at(number))?;

    // An array goes down each column in turn, from the diagonal if it holds one side, and from below it if skew.
    let top = |column: usize| header.mirror.map_or(0, |sign| column + usize::from(sign < 0.0));
    let mut positions = (0..width).flat_map(|column| (top(column)..height).map(move |row| [row as u32, column as u32]));
    let mut entries = Vec::new();
    for read in 0..count {
        let (number, line) =
            lines.next().ok_or_else(|| end(format!("the file ends after {read} of {count} entries")))?;
        let position = if header.dense { positions.next() } else { None };
        let (row, column, value) = entry(line, position, header.pattern, [height, width]).map_err(at(number))?;
        entries.push((row, column, value));
        entries.extend(header.mirror.filter(|_| row != column).map(|sign| (column, row, sign * value)));
    }
    match lines.next() {
        Some((number, _)) => {
            Err(at(number)(format!("there are more entries than the {count} that the size line gives")))
        }
        None => Ok(Sparse::new(height, width, entries)),
    }
}

/// UTF-16 if it is marked so. All that matters is ASCII, so comments in another encoding do no harm.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], read: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(read).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => String::from_utf8_lossy(text).into_owned(),
    }
}

fn header(banner: &str) -> Result<Header, String> {
    let banner = banner.to_lowercase();
    let words: Vec<_> = banner.trim_start_matches('%').split_whitespace().collect();
    let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
        return Err(
            "expected a header such as `%%MatrixMarket matrix coordinate real general`; unpack an archive first".into(),
        );
    };
    let dense = match format {
        "coordinate" => false,
        "array" => true,
        _ => return Err(format!("the format is `{format}`, but must be `coordinate` or `array`")),
    };
    let pattern = match field {
        "real" | "double" | "integer" => false,
        "pattern" if !dense => true,
        _ => {
            return Err(format!(
                "the field is `{field}`, but must be `real`, `integer` or, for coordinates, `pattern`"
            ));
        }
    };
    let mirror = match symmetry {
        "general" => None,
        "symmetric" | "hermitian" => Some(1.0),
        "skew-symmetric" => Some(-1.0),
        _ => {
            return Err(format!(
                "the symmetry is `{symmetry}`, but must be `general`, `symmetric` or `skew-symmetric`"
            ));
        }
    };
    Ok(Header { dense, pattern, mirror })
}

/// The rows, the columns, and the entries that the file lists.
fn size(line: &str, header: &Header) -> Result<[usize; 3], String> {
    let numbers: Result<Vec<usize>, _> = line.split_whitespace().map(str::parse).collect();
    let (height, width, count) = match (numbers.as_deref(), header.dense) {
        (Ok(&[height, width]), true) => (height, width, None),
        (Ok(&[height, width, count]), false) => (height, width, Some(count)),
        (_, true) => return Err(format!("expected the numbers of rows and columns, not `{line}`")),
        (_, false) => return Err(format!("expected the numbers of rows, columns and entries, not `{line}`")),
    };
    if ![height, width].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
        return Err(format!("the matrix is {height} by {width}, but each side must be from 1 to {MAX_SIDE}"));
    }
    let in_array = match header.mirror {
        Some(_) if height != width => return Err(format!("a matrix of {height} by {width} cannot be symmetric")),
        Some(sign) => height * (height - 1) / 2 + if sign > 0.0 { height } else { 0 },
        None => height * width,
    };
    Ok([height, width, count.unwrap_or(in_array)])
}

/// `position` is given for a line of an array, which holds only the value.
fn entry(line: &str, position: Option<[u32; 2]>, pattern: bool, [height, width]: [usize; 2]) -> Result<Entry, String> {
    let index = |word: &str, what: &str, last: usize| match word.parse::<usize>() {
        Ok(index) if (1..=last).contains(&index) => Ok(index as u32 - 1),
        _ => Err(format!("the {what} is `{word}`, but must be from 1 to {last}")),
    };
    // Fortran writes exponents with a `D`.
    let number = |word: &str| match word.replace(['d', 'D'], "e").parse::<f64>() {
        Ok(value) if value.is_finite() => Ok(value),
        _ => Err(format!("`{word}` is not a finite number such as 1.5 or 2e-3")),
    };
    match (&line.split_whitespace().collect::<Vec<_>>()[..], position, pattern) {
        (&[value], Some([row, column]), _) => Ok((row, column, number(value)?)),
        (&[row, column], None, true) => Ok((index(row, "row", height)?, index(column, "column", width)?, 1.0)),
        (&[row, column, value], None, false) => {
            Ok((index(row, "row", height)?, index(column, "column", width)?, number(value)?))
        }
        (_, Some(_), _) => Err(format!("expected one value, not `{line}`")),
        (_, None, true) => Err(format!("expected a row and a column, not `{line}`")),
        (_, None, false) => Err(format!("expected a row, a column and a value, not `{line}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(values: [f64; 4]) -> Sparse {
        Sparse::new(2, 2, (0..).zip(values).map(|(at, value)| (at / 2, at % 2, value)).collect())
    }

    #[test]
    fn every_layout_and_spelling_gives_its_matrix() {
        let cases = [
            ("coordinate real general\n2 2 3\n1 1 1.5\n1 2 2\n2 2 -3e0", [1.5, 2.0, 0.0, -3.0]),
            (
                "Coordinate REAL General \r\n% größe\r\n\r\n 2\t2 2\r\n\r\n2 1 1.5D+1\r\n2 1 +1\r\n\r\n",
                [0.0, 0.0, 16.0, 0.0],
            ),
            ("coordinate integer symmetric\r2 2 2\r1 1 4\r2 1 7", [4.0, 7.0, 7.0, 0.0]),
            ("coordinate pattern skew-symmetric\n2 2 1\n2 1", [0.0, -1.0, 1.0, 0.0]),
            ("array real general\n2 2\n1\n2\n3\n4", [1.0, 3.0, 2.0, 4.0]),
            ("array real symmetric\n2 2\n1\n2\n3", [1.0, 2.0, 2.0, 3.0]),
            ("array real skew-symmetric\n2 2\n5", [0.0, -5.0, 5.0, 0.0]),
        ];
        for (rest, values) in cases {
            let text = format!("\u{feff}%%MatrixMarket matrix {rest}");
            let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            assert_eq!([parse(text.as_bytes()), parse(&utf16)], [Ok(square(values)), Ok(square(values))], "{rest}");
        }
    }

    #[test]
    fn a_malformed_file_is_refused_at_its_line() {
        let cases = [
            ("coordinate complex general", "line 1: the field is `complex`"),
            ("coordinate real general\n% only a comment", "line 2: the file ends before the size"),
            ("coordinate real general\n2 2", "line 2: expected the numbers of rows, columns and entries"),
            ("coordinate real general\n9999999999 2 0", "line 2: the matrix is 9999999999 by 2"),
            ("coordinate real symmetric\n2 3 0", "line 2: a matrix of 2 by 3 cannot be symmetric"),
            ("coordinate real general\n2 2 1\n\n0 1 1", "line 4: the row is `0`, but must be from 1 to 2"),
            ("coordinate real general\n2 2 1\n1 1 1,5", "line 3: `1,5` is not a finite number"),
            ("coordinate real general\n2 2 1\n1 1 nan", "line 3: `nan` is not a finite number"),
            ("coordinate real general\n2 2 1\n1 1", "line 3: expected a row, a column and a value"),
            ("coordinate real general\n2 2 3\n1 1 1", "line 3: the file ends after 1 of 3 entries"),
            ("array real general\n1 1\n1\n2", "line 4: there are more entries than the 1"),
        ];
        for (rest, expected) in cases {
            let error = parse(format!("%%MatrixMarket matrix {rest}").as_bytes()).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
        assert!(parse(b"").unwrap_err().starts_with("line 1: expected a header"));
    }
}
