#pragma once

#include <stdexcept>

#include "model/watch.hpp"

namespace gpuvet::track {

struct NoSuchFinding : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Adds to `acks` the findings of the reports that the request names, and gives the new ones.
// An acknowledged condition lapses. An acknowledged event stays so, until it happens again. Throws NoSuchFinding.
std::vector<Ack> acknowledge(const AckRequest& request, std::initializer_list<const Report*> reports, double now,
                             std::vector<Ack>& acks);
// Throws NoSuchFinding.
void withdraw(const AckRequest& request, const std::string& node, std::vector<Ack>& acks);

Ack ack_of(const std::string& node, const Finding& finding, const AckRequest& request, double now);
bool names(const Ack& ack, const Subject& subject);
bool expired(const Ack& ack, double now);

// Marks the findings that the acknowledgements cover. One that has spread or grown worse is not covered.
void apply(const std::vector<Ack>& acks, double now, Report& report);
void apply(const std::vector<Ack>& acks, double now, const std::string& node, Finding& finding);

}  // namespace gpuvet::track
