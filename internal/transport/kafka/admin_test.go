package kafka_test

import (
	"maps"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/shapeloom/shapeloom/internal/fault"
	"github.com/shapeloom/shapeloom/internal/testing/testkafka"
	"github.com/shapeloom/shapeloom/internal/transport/kafka"
)

func TestRefusedTopicSettingsAreLeftOut(t *testing.T) {
	for _, c := range []struct {
		refused string
		code    *kerr.Error
		message string
		// kept is nil if the topic cannot be created.
		kept map[string]bool
	}{
		{"segment.bytes", kerr.InvalidConfig, "cannot alter segment.bytes, only [retention.bytes, retention.ms]",
			map[string]bool{"cleanup.policy": true, "retention.bytes": true, "retention.ms": true}},
		{"retention.ms", kerr.PolicyViolation, "retention.ms is too long",
			map[string]bool{"cleanup.policy": true, "retention.bytes": true, "segment.bytes": true}},
		{"retention.bytes", kerr.PolicyViolation, "", map[string]bool{"cleanup.policy": true, "retention.ms": true}},
		{"cleanup.policy", kerr.PolicyViolation, "only compacted topics here", nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			cluster := testkafka.StartVirtual(t)
			var asked map[string]bool
			cluster.ControlKey(int16(kmsg.CreateTopics), func(request kmsg.Request) (kmsg.Response, error, bool) {
				cluster.KeepControl()
				asked = map[string]bool{}
				for _, config := range request.(*kmsg.CreateTopicsRequest).Topics[0].Configs {
					asked[config.Name] = true
				}
				response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
				response.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: "ours", ErrorCode: c.code.Code, ErrorMessage: &c.message}}
				return response, nil, asked[c.refused]
			})
			topic, err := cluster.Connect().Ensure(t.Context(), "ours", 3, map[string]string{
				"cleanup.policy": "delete", "retention.bytes": "-1", "retention.ms": "86400000", "segment.bytes": "67108864",
			})
			if c.kept == nil {
				wantError(t, err, c.message)
				wantError(t, err, "kafka-topics --create --topic ours --partitions 3 --config cleanup.policy=delete")
				if !fault.IsPermanent(err) {
					t.Error("it would be tried for ever")
				}
			} else if err != nil || topic.Partitions != 3 || !maps.Equal(asked, c.kept) {
				t.Errorf("without %s: got %v with %v, and %v", c.refused, topic, asked, err)
			}
		})
	}
}

func TestBadTopicNamesAreExplained(t *testing.T) {
	wantError(t, kafka.CheckTopicName("a,b"), "an index follows one topic")
	for _, name := range []string{"", "..", "a b", "ships.*", "skïp", string(make([]byte, 250))} {
		wantError(t, kafka.CheckTopicName(name), "is not a topic's name")
	}
	if err := kafka.CheckTopicName("Ships_2.ais-raw"); err != nil {
		t.Error(err)
	}
}
