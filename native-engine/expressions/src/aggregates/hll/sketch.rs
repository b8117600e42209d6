//! A HyperLogLog sketch, which keeps its first values as coupons and then only a rank for each register.
//!
//! The slot of each coupon and the order of each floating-point sum show in the serialized bytes, so both
//! follow DataSketches for Java. The DataSketches crate for Rust stores coupons differently.

/// The first coupons are kept in a list of this size, in their order of arrival. Then they move to a hash
/// table.
pub const LIST_SLOTS: usize = 8;
const FIRST_TABLE_SLOTS: usize = 32;
const ADDRESS_BITS: u32 = 26;
const SEED: u32 = 9001;

#[derive(Clone, Copy)]
pub struct SketchSize {
    /// The sketch has `2^bits` registers. DataSketches calls this `lgConfigK`.
    pub bits: u8,
    /// The library's estimate for the coupons that a sketch has when it turns dense.
    pub first_estimate: f64,
}

impl SketchSize {
    pub fn registers(self) -> usize {
        1 << self.bits
    }

    /// Coupons take at most half the bytes of the registers.
    fn max_coupon_slots(self) -> usize {
        self.registers() / 8
    }
}

/// The hash of one value: a rank in the top 6 bits, and in the low 26 an address that chooses the register.
#[derive(Clone, Copy, PartialEq)]
pub struct Coupon(pub u32);

impl Coupon {
    pub const NONE: Self = Self(0);

    pub fn of(value: &[u8]) -> Self {
        let (address, rest) = mur3::murmurhash3_x64_128(value, SEED);
        let rank = rest.leading_zeros().min(62) + 1;
        Self((rank << ADDRESS_BITS) | (address as u32 % (1 << ADDRESS_BITS)))
    }

    fn address(self) -> usize {
        self.0 as usize % (1 << ADDRESS_BITS)
    }

    fn rank(self) -> u8 {
        (self.0 >> ADDRESS_BITS) as u8
    }
}

#[derive(Clone)]
pub enum Sketch {
    Sparse(Coupons),
    Dense(Box<Registers>),
}

impl Default for Sketch {
    fn default() -> Self {
        Self::Sparse(Coupons::default())
    }
}

impl Sketch {
    #[inline]
    pub fn add(&mut self, coupon: Coupon, size: SketchSize) {
        match self {
            Self::Dense(registers) => registers.add(coupon),
            Self::Sparse(coupons) => {
                coupons.insert(coupon);
                match coupons.grown_slots() {
                    None => {}
                    Some(slots) if slots <= size.max_coupon_slots() => *coupons = coupons.rehashed(slots),
                    Some(_) => *self = Self::Dense(Box::new(Registers::of(coupons, size))),
                }
            }
        }
    }

    pub fn merge(&mut self, other: Self, size: SketchSize) {
        match (&mut *self, other) {
            (Self::Sparse(own), other) if own.count == 0 => *self = other,
            (_, Self::Sparse(other)) => other.iter().for_each(|coupon| self.add(coupon, size)),
            (Self::Dense(own), Self::Dense(other)) => own.merge(&other),
            (Self::Sparse(own), Self::Dense(mut other)) => {
                own.iter().for_each(|coupon| other.add(coupon));
                *self = Self::Dense(other);
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct Coupons {
    /// Empty before the first coupon. After that the length is a power of two, and some slots are always free.
    pub slots: Vec<Coupon>,
    pub count: usize,
}

impl Coupons {
    pub fn is_list(&self) -> bool {
        self.slots.len() <= LIST_SLOTS
    }

    fn iter(&self) -> impl Iterator<Item = Coupon> {
        self.slots.iter().copied().filter(|slot| *slot != Coupon::NONE)
    }

    /// A list is searched from its start, and a table by double hashing.
    fn insert(&mut self, coupon: Coupon) {
        if self.slots.is_empty() {
            self.slots = vec![Coupon::NONE; LIST_SLOTS];
        }
        let (mask, address) = (self.slots.len() - 1, coupon.address());
        let (mut slot, step) =
            if self.is_list() { (0, 1) } else { (address & mask, (address >> mask.count_ones()) | 1) };
        while ![coupon, Coupon::NONE].contains(&self.slots[slot]) {
            slot = (slot + step) & mask;
        }
        self.count += usize::from(self.slots[slot] == Coupon::NONE);
        self.slots[slot] = coupon;
    }

    /// The number of slots to grow to, if the current ones are too full.
    pub fn grown_slots(&self) -> Option<usize> {
        if self.is_list() {
            (self.count == LIST_SLOTS).then_some(FIRST_TABLE_SLOTS)
        } else {
            (4 * self.count > 3 * self.slots.len()).then_some(2 * self.slots.len())
        }
    }

    fn rehashed(&self, slots: usize) -> Self {
        let mut table = Self { slots: vec![Coupon::NONE; slots], count: 0 };
        self.iter().for_each(|coupon| table.insert(coupon));
        table
    }
}

#[derive(Clone)]
pub struct Registers {
    pub ranks: Vec<u8>,
    /// The sum of `2^-rank` over the registers, in two parts: for ranks below 32, and for the others.
    pub weights: [f64; 2],
    /// The historic inverse probability (HIP) estimate, which grows with each change of a register. It is
    /// meaningless once `is_union` is set.
    pub hip_estimate: f64,
    pub is_union: bool,
    /// The lowest rank as of the last union, or else zero, and how many registers have it.
    pub lowest: u8,
    pub at_lowest: u32,
}

impl Registers {
    fn of(coupons: &Coupons, size: SketchSize) -> Self {
        let count = size.registers();
        let mut registers = Self {
            ranks: vec![0; count],
            weights: [count as f64, 0.0],
            hip_estimate: 0.0,
            is_union: false,
            lowest: 0,
            at_lowest: count as u32,
        };
        coupons.iter().for_each(|coupon| registers.add(coupon));
        Self { hip_estimate: size.first_estimate, ..registers }
    }

    #[inline]
    fn add(&mut self, coupon: Coupon) {
        let count = self.ranks.len();
        let register = &mut self.ranks[coupon.address() & (count - 1)];
        if coupon.rank() > *register {
            let old = std::mem::replace(register, coupon.rank());
            self.hip_estimate += count as f64 / (self.weights[0] + self.weights[1]);
            *self.sum_for(old) -= weight(old);
            *self.sum_for(coupon.rank()) += weight(coupon.rank());
            self.at_lowest -= u32::from(old == 0);
        }
    }

    fn merge(&mut self, other: &Self) {
        let mut ranks = std::mem::take(&mut self.ranks);
        ranks.iter_mut().zip(&other.ranks).for_each(|(own, other)| *own = (*own).max(*other));
        self.weights = [ranks.len() as f64, 0.0];
        for rank in &ranks {
            *self.sum_for(*rank) += weight(*rank) - 1.0;
        }
        self.lowest = ranks.iter().copied().min().unwrap_or_default();
        self.at_lowest = ranks.iter().map(|rank| u32::from(*rank == self.lowest)).sum();
        self.ranks = ranks;
        self.hip_estimate = 0.0;
        self.is_union = true;
    }

    fn sum_for(&mut self, rank: u8) -> &mut f64 {
        &mut self.weights[usize::from(rank >= 32)]
    }
}

/// Two to the power of minus the rank.
fn weight(rank: u8) -> f64 {
    const EXPONENT_BIAS: u64 = 1023;
    const MANTISSA_BITS: u32 = 52;
    f64::from_bits((EXPONENT_BIAS - u64::from(rank)) << MANTISSA_BITS)
}
