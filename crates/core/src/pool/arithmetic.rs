//! Divides an amount among namespaces, with nothing lost to rounding.

use std::cmp::Reverse;

/// `total` in proportion to `weights`, in whole multiples of `step`. What rounding down leaves over
/// goes to those that lost most by it. If all weights are zero, so are all parts.
pub fn apportion(total: u128, step: u128, weights: &[u128]) -> Vec<u128> {
    // A weight can be an amount too, and the product of two amounts would overflow.
    let excess_bits =
        weights.iter().max().and_then(|most| most.checked_ilog2()).unwrap_or(0).saturating_sub(48);
    let weights: Vec<_> = weights.iter().map(|weight| weight >> excess_bits).collect();
    let sum: u128 = weights.iter().sum();
    if sum == 0 {
        return weights;
    }
    let steps = total / step;
    let mut parts: Vec<_> = weights.iter().map(|weight| steps * weight / sum).collect();
    let left_over = steps - parts.iter().sum::<u128>();
    let mut by_loss: Vec<_> = (0..parts.len()).collect();
    by_loss.sort_by_key(|&index| Reverse(steps * weights[index] % sum));
    for (index, _) in by_loss.into_iter().zip(0..left_over) {
        parts[index] += 1;
    }
    parts.into_iter().map(|part| part * step).collect()
}

/// Each of the `wishes` if all fit in `total`, or else the same fraction of each.
pub fn at_most(total: u128, step: u128, wishes: Vec<u128>) -> Vec<u128> {
    if wishes.iter().sum::<u128>() <= total {
        return wishes;
    }
    let parts = apportion(total, step, &wishes);
    parts.into_iter().zip(wishes).map(|(part, wish)| part.min(wish)).collect()
}

/// Each of `left`, plus the one at the same place in `right`.
pub fn sums(left: &[u128], right: &[u128]) -> Vec<u128> {
    left.iter().zip(right).map(|(left, right)| left + right).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_lost_and_nothing_goes_to_a_weight_of_zero() {
        assert_eq!(apportion(2000, 1000, &[1, 0, 1, 1]), [1000, 0, 1000, 0]);
        assert_eq!(apportion(10, 1, &[1, 2]), [3, 7]);
        assert_eq!(apportion(10, 1, &[0, 0]), [0, 0]);
        let largest = u128::from(u64::MAX) * 500;
        assert_eq!(apportion(largest, 1, &[largest, largest]), [largest / 2; 2]);
    }
}
