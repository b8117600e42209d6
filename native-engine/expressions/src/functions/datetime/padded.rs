//! Writes the numbers of a date or time with leading zeros.

/// Writes a number that is not negative, with at least `width` digits.
#[inline]
pub fn write_number(out: &mut Vec<u8>, number: i64, width: usize) {
    if width == 2 && number < 100 {
        return out.extend([b'0' + number as u8 / 10, b'0' + number as u8 % 10]);
    }
    let (mut digits, mut first, mut rest) = ([b'0'; 20], 20, number as u64);
    while rest > 0 {
        first -= 1;
        digits[first] = b'0' + (rest % 10) as u8;
        rest /= 10;
    }
    out.extend(&digits[first.min(20 - width)..]);
}

/// As in Java, a year gets a plus sign if `width` is four or more and the year has more digits than that.
pub fn write_year(out: &mut Vec<u8>, year: i32, width: usize) {
    if year < 0 {
        out.push(b'-');
    } else if width >= 4 && year >= 10i32.pow(width as u32) {
        out.push(b'+');
    }
    write_number(out, i64::from(year).abs(), width);
}
